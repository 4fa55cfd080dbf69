package harness;

import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;

/**
 * Turns any JUnit's events into results and marks. A test is known by its "key", the framework's own object for it.
 *
 * <p>One JUnit may run another's tests, and a test may run a suite of its own. So while a thread is in a test, its
 * events about anything else are left out.
 */
final class Tests {
    private static final Map<Object, Running> RUNNING = Collections.synchronizedMap(new HashMap<Object, Running>());
    private static final ThreadLocal<Running> CURRENT = new ThreadLocal<>();
    private static volatile boolean anyBegan;

    private static final class Running {
        final TestId id;
        volatile boolean skipped;
        volatile boolean ended;
        volatile Throwable error;

        Running(TestId id) {
            this.id = id;
        }
    }

    private Tests() {}

    static boolean anyBegan() {
        return anyBegan;
    }

    static boolean isInsideOne() {
        Running test = CURRENT.get();
        return test != null && !test.ended;
    }

    static void begin(Object key, TestId id) throws IOException, ReflectiveOperationException {
        if (isInsideOne()) {
            return;
        }
        Running test = new Running(id);
        anyBegan = true;
        RUNNING.put(key, test);
        CURRENT.set(test);
        Marks.open();
        Journal.record(id, "began", null);
        Study.begin(id);
        Marks.write('B', id.array());
    }

    static void fail(Object key, TestId id, Throwable error) throws IOException {
        Running test = RUNNING.get(key);
        if (test != null && test.error == null) {
            test.error = error;
        } else if (test == null && !isInsideOne()) {
            Journal.record(id, "failed", error);
        }
    }

    static void skip(Object key, TestId id) throws IOException {
        Running test = RUNNING.get(key);
        if (test != null) {
            test.skipped = true;
        } else if (!isInsideOne()) {
            Journal.record(id, "skipped", null);
        }
    }

    static void end(Object key) throws IOException, ReflectiveOperationException {
        Running test = RUNNING.remove(key);
        if (test == null) {
            return;
        }
        test.ended = true;
        Marks.write(test.error == null ? 'E' : 'F', test.id.array());
        Study.end(test.id);
        Journal.record(test.id, test.error != null ? "failed" : test.skipped ? "skipped" : "passed", test.error);
    }
}
