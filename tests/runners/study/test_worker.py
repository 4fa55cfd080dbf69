import asyncio
import datetime
import subprocess
import sys
import threading
import time


def work(done):
    for _ in range(5):
        datetime.datetime.now()  # reads the clock
    done.set()  # signals


def test_studied():
    done = threading.Event()  # runs alone
    thread = threading.Thread(target=work, args=[done], name="worker")
    thread.start()  # starts the thread
    time.sleep(0.007)  # sleeps
    assert done.wait(timeout=60)  # waits
    thread.join()
    subprocess.run([sys.executable, "src/child.py"], check=True)


async def background():
    await asyncio.sleep(0.002)  # sleeps in a task


async def flow():
    task = asyncio.create_task(background())  # starts the task
    await asyncio.sleep(0.001)  # sleeps in the flow
    await task  # awaits the task


def test_async():
    asyncio.run(flow())


def test_computes():
    """Its tracing must stop once the allowance is spent."""
    assert sum(abs(number) for number in range(300_000)) > 0
    assert sys.gettrace() is None
    assert sys.getprofile() is None
