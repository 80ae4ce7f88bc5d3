from chap.cli import main

main()
