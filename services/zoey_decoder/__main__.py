from zoey.startup import tune_process

if __name__ == "__main__":
    tune_process()
    from zoey_decoder.service import Decoder

    Decoder.main()
