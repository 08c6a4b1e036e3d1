from interp.app.cli import main

main()
