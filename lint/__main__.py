from callsift.lint import main

raise SystemExit(main())
