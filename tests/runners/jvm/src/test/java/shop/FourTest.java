package shop;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.util.Arrays;
import org.junit.After;
import org.junit.Assume;
import org.junit.Before;
import org.junit.BeforeClass;
import org.junit.Ignore;
import org.junit.Test;
import org.junit.runner.JUnitCore;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

public class FourTest {
    @Before
    public void before() throws Exception {
        Trace.write("before");
    }

    @After
    public void after() throws Exception {
        Trace.write("after");
    }

    @Test
    public void passes() throws Exception {
        Trace.write("body");
    }

    @Test
    public void fails() {
        assertEquals("boom \"\u00e9\u0001", 1, 2);
    }

    @Ignore
    @Test
    public void ignored() {}

    @Test
    public void assumes() {
        Assume.assumeTrue(false);
    }

    @Test
    public void endsInterrupted() {
        Thread.currentThread().interrupt();
    }

    @Test
    public void runsOtherTests() throws Exception {
        assertEquals(2, JUnitCore.runClasses(ThreeTest.class).getFailureCount());
        Thread.interrupted();
        Process child = new ProcessBuilder("sh", "-c", "test -z \"$JAVA_TOOL_OPTIONS\"").start();
        assertEquals(0, child.waitFor());
    }

    @RunWith(Parameterized.class)
    public static class Rows {
        @Parameterized.Parameter
        public int row;

        @Parameterized.Parameters
        public static Iterable<Integer> rows() {
            return Arrays.asList(1, 2);
        }

        @Test
        public void isOne() {
            assertTrue("boom", row == 1);
        }
    }

    public static class Broken {
        @BeforeClass
        public static void connect() {
            throw new IllegalStateException("boom");
        }

        @Test
        public void neverRuns() {}
    }
}
