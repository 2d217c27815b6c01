"""Rules in other forms: tables, SQL, web pages, pictures and the files of dimlpfidex."""
