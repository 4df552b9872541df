import os
import signal

# A job in the background ignores Ctrl-C, as would every process that a test starts and means to interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ["COLUMNS"] = "80"  # Or where a printed line breaks would depend on the terminal.
