if __name__ == "__main__":
    from zoey.settings import GATEWAY
    from zoey.wire import process
    from zoey_gateway.service import serve

    process.run("gateway", GATEWAY, serve)
