from hpccluster.cli import main

main()
