from memclaw.cli import main

main()
