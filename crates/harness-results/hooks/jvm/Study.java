package harness;

import java.io.File;
import java.io.IOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** Knows whether a test is under study, and reports the points that threads pass in it. */
final class Study {
    /** How often a thread reports each place, when the study asks for all places. */
    private static final int FIRST_PASSES = 3;

    /** One stretch of study. {@code test} is null before the first test, when the whole command is studied. */
    static final class Period {
        final TestId test;
        final Thread own = Thread.currentThread();

        Period(TestId test) {
            this.test = test;
        }
    }

    /** What one thread has reported in one period. */
    private static final class Passes {
        final Period period;
        final Map<String, Integer> counts = new HashMap<>();

        Passes(Period period) {
            this.period = period;
        }
    }

    private static final ThreadLocal<Passes> PASSES = new ThreadLocal<>();
    /** More than one where tests run in parallel. */
    private static final Set<TestId> RUNNING = new HashSet<>();
    private static volatile Period period;

    private Study() {}

    static boolean isSet() {
        return Settings.has("study-root");
    }

    /** Null outside the tests under study. */
    static Period period() {
        return period;
    }

    static String name(File source) {
        return Sources.relative(Settings.one("study-root"), source);
    }

    static boolean wants(String place) {
        return Settings.has("every-place") || Settings.all("place").contains(place);
    }

    static void start() throws IOException {
        Marks.open();
        period = Settings.has("every-test") ? new Period(null) : null;
    }

    static synchronized void begin(TestId id) {
        if (Settings.has("every-test") || Settings.all("study-test").contains(id.array())) {
            RUNNING.add(id);
            period = new Period(id);
        }
    }

    static synchronized void end(TestId id) throws IOException {
        if (RUNNING.remove(id) && RUNNING.isEmpty()) {
            period = null;
            Activities.flush();
        }
    }

    /** Names the thread, the first time in each period. Null outside one. */
    private static Passes passes() throws IOException, ReflectiveOperationException {
        Period now = period;
        if (now == null) {
            return null;
        }
        Passes passes = PASSES.get();
        if (passes == null || passes.period != now) {
            passes = new Passes(now);
            PASSES.set(passes);
            Thread thread = Thread.currentThread();
            // A virtual thread has no kernel thread of its own to name.
            if (thread != now.own && !thread.getClass().getName().equals("java.lang.VirtualThread")) {
                Marks.write('N', "[" + Json.quote(thread.getName()) + "]");
            }
        }
        return passes;
    }

    static void nameThread() throws IOException, ReflectiveOperationException {
        passes();
    }

    /** {@code point} is the array of a P line. */
    static void pass(String point) throws IOException, ReflectiveOperationException {
        Passes passes = passes();
        if (passes == null) {
            return;
        }
        if (Settings.has("every-place")) {
            int count = passes.counts.getOrDefault(point, 0);
            if (count == FIRST_PASSES) {
                return;
            }
            passes.counts.put(point, count + 1);
        }
        Marks.write('P', point);
    }
}
