package shop;

import junit.framework.TestCase;

public class ThreeTest extends TestCase {
    private int runs;

    @Override
    protected void setUp() throws Exception {
        Trace.write("before");
    }

    @Override
    protected void tearDown() throws Exception {
        Trace.write("after");
    }

    public void testPasses() throws Exception {
        Trace.write("body");
        assertEquals(1, ++runs);
    }

    public void testFails() {
        fail("boom");
    }

    public void testThrows() {
        throw new IllegalStateException("boom");
    }
}
