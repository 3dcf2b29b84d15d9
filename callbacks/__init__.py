"""The callback interfaces, the threads that call them, and dispatchers to event loops."""
