from callsift.cli import main

raise SystemExit(main())
