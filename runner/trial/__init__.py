"""What agents and collectors are given: the workspace, processes and servers of one trial."""
