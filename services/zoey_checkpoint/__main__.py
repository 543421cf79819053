from zoey_checkpoint.service import Checkpoints

Checkpoints.main()
