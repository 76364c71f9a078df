from selfmend.cli import main

main()
