from nasx.cli.main import main

main()
