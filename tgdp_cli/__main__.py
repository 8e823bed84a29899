from tgdp_cli.main import main

main()
