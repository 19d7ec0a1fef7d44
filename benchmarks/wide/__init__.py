"""Every feature, timed through the function, the command and the console."""
