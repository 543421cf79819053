from zoey.cli import main

main()
