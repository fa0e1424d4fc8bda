from meshgp.cli import main

raise SystemExit(main())
