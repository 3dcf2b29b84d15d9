"""Runs compiled kernels: loader, thread pool, queues, memory, fault reports and tuning."""
