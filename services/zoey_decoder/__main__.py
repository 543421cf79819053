from zoey_decoder.service import Decoder

Decoder.main()
