from zoey_trainer.service import Trainer

Trainer.main()
