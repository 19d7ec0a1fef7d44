"""What is kept between turns, and where."""
