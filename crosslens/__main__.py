from crosslens.cli import main

main()
