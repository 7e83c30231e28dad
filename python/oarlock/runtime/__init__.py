"""Links and calls compiled programs. It never imports the compiler, but is given callbacks that compile."""
