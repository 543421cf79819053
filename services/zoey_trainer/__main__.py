from zoey.startup import tune_process

if __name__ == "__main__":
    tune_process()
    from zoey_trainer.service import Trainer

    Trainer.main()
