"""What every part uses: time, files, JSON, errors and notices."""
