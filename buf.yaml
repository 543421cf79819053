version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  except:
    - SERVICE_SUFFIX # zoey.v1.Trainer is what people type into grpcurl
