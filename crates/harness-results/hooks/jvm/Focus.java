package harness;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;

/**
 * Leaves out the tests that this attempt does not need, and repeats those that it asks for.
 *
 * <p>The runner is told that they are skipped, since Gradle and Surefire may fail a module in which they see no test.
 */
final class Focus {
    private static final ThreadLocal<Object> REPEATING = new ThreadLocal<>();

    /** Runs one test again. */
    interface Repeat {
        void run() throws ReflectiveOperationException;
    }

    private Focus() {}

    static boolean isSet() {
        return Settings.has("focus-file");
    }

    /** Whether a class can be left out. One with no known file cannot. */
    static boolean excludesFile(TestId id) {
        try {
            return id.source != null
                    && !Settings.all("focus-file").contains(id.source.getCanonicalPath())
                    && !Tests.isInsideOne();
        } catch (IOException unknown) {
            return false;
        }
    }

    /** Whether a method that makes tests can be left out. Their names are its own and an index. */
    static boolean excludesAllFrom(TestId method) {
        String start = method.array().substring(0, method.array().length() - "\"]".length());
        for (String test : Settings.all("focus-test")) {
            if (test.startsWith(start)) {
                return false;
            }
        }
        return Settings.has("focus-test") && !Tests.isInsideOne();
    }

    /** Called as a test is about to run. Runs its repeats first, and returns whether to leave it out. */
    static boolean excludes(TestId id, Repeat repeat) throws ReflectiveOperationException {
        if (Tests.isInsideOne() || REPEATING.get() != null) {
            return false;
        }
        if (!Settings.all("focus-test").contains(id.array())) {
            return excludesFile(id) || Settings.has("focus-test");
        }
        REPEATING.set(id);
        try {
            for (int left = Integer.parseInt(Settings.one("repeats")); left > 0; left--) {
                repeat.run();
            }
        } catch (InvocationTargetException stopped) {
            // The runner was told to stop, and will say so again in the run that follows.
            return false;
        } finally {
            REPEATING.remove();
        }
        return false;
    }
}
