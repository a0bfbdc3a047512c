from annmark.cli import main

main()
