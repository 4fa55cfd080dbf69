package shop;

import java.util.concurrent.TimeUnit;
import junit.framework.TestCase;

public class TillCheck extends TestCase {
    public void testCounts() throws Exception {
        Till till = new Till();
        new Thread(till, "cashier").start();
        assertTrue(till.done.await(2, TimeUnit.MINUTES));
        Thread.sleep(3);
        TimeUnit.MICROSECONDS.sleep(1500);
        assertEquals(5, till.total);
    }

    public void testIsNotStudied() {
        new Till().run();
    }
}
