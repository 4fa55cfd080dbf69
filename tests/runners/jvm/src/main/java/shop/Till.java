package shop;

import java.util.concurrent.CountDownLatch;

/** Takes money on a thread of its own. */
public final class Till implements Runnable {
    final CountDownLatch done = new CountDownLatch(1);
    long closedAt;
    int total;

    @Override
    public void run() {
        for (int coin = 0; coin < 5; coin++) {
            synchronized (this) {
                total++;
            }
        }
        closedAt = System.nanoTime();
        done.countDown();
    }
}
