"""What people see: a live tree on a terminal, and plain lines anywhere else."""
