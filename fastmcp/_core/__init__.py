"""What every folder uses: checks, small numerics, seeds, threads and results."""
