import time

time.sleep(0.001)  # sleeps in the child
