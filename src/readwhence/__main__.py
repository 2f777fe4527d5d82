from readwhence.cli.main import main

main()
