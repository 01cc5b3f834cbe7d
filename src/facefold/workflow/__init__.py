"""What each command and each DVC stage does, from start to end."""
