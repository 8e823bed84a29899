"""The coordinator's daemon: enrolment, directory, rounds and store."""
