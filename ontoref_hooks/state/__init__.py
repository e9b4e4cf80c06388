"""What is kept between events: its declaration, the database that holds it, locks and logs."""
