package harness;

import java.io.IOException;
import java.util.List;

/** Every runner of JUnit 4, since all report through a RunNotifier. That includes JUnit 5's vintage engine. */
final class JUnit4 extends Framework {
    @Override
    String[] methods(String internalName) {
        switch (internalName) {
            case "org/junit/runner/notification/RunNotifier":
                return new String[] {
                    "fireTestStarted(", "fireTestFailure(", "fireTestAssumptionFailed(", "fireTestIgnored(",
                    "fireTestFinished("
                };
            case "org/junit/runners/ParentRunner":
                return Focus.isSet() ? new String[] {"run(Lorg/junit/runner/notification/RunNotifier;)"} : null;
            case "org/junit/runners/BlockJUnit4ClassRunner":
                return Focus.isSet() ? new String[] {"runChild(Lorg/junit/runners/model/FrameworkMethod;"} : null;
            default:
                return null;
        }
    }

    @Override
    boolean entered(String method, final Object receiver, final Object first, final Object second)
            throws IOException, ReflectiveOperationException {
        switch (method) {
            case "run":
                Object suite = Reflect.call(receiver, "getDescription");
                return isExcluded(suite) && ignore(suite, first);
            case "runChild":
                Object child = Reflect.call(receiver, "describeChild", first);
                Focus.Repeat again = new Focus.Repeat() {
                    @Override
                    public void run() throws ReflectiveOperationException {
                        Reflect.call(receiver, "runChild", first, second);
                    }
                };
                return Focus.excludes(identify(child), again) && ignore(child, second);
            case "fireTestStarted":
                Tests.begin(first, identify(first));
                return false;
            case "fireTestFailure":
                Object failed = Reflect.call(first, "getDescription");
                Tests.fail(failed, identify(failed), (Throwable) Reflect.call(first, "getException"));
                return false;
            case "fireTestAssumptionFailed":
                skip(Reflect.call(first, "getDescription"));
                return false;
            case "fireTestIgnored":
                skip(first);
                return false;
            default:
                Tests.end(first);
                return false;
        }
    }

    static TestId identify(Object description) throws ReflectiveOperationException {
        Object method = Reflect.call(description, "getMethodName");
        String className = (String) Reflect.call(description, "getClassName");
        return new TestId(className, method == null ? TestId.THE_HOOKS : (String) method);
    }

    private static boolean ignore(Object description, Object notifier) throws ReflectiveOperationException {
        Reflect.call(notifier, "fireTestIgnored", description);
        return true;
    }

    private static void skip(Object description) throws IOException, ReflectiveOperationException {
        if (Reflect.call(description, "getMethodName") != null) {
            Tests.skip(description, identify(description));
        }
        for (Object child : children(description)) {
            skip(child);
        }
    }

    /** Whether no test beneath it is needed. */
    private static boolean isExcluded(Object description) throws ReflectiveOperationException {
        for (Object child : children(description)) {
            if (!isExcluded(child)) {
                return false;
            }
        }
        return !children(description).isEmpty() || Focus.excludesFile(identify(description));
    }

    private static List<?> children(Object description) throws ReflectiveOperationException {
        return (List<?>) Reflect.call(description, "getChildren");
    }
}
