"""What every user of a broker shares: its address, the login and the topics."""
