package harness;

import java.io.IOException;

/** Tests that extend TestCase, under any runner. */
final class JUnit3 extends Framework {
    @Override
    String[] methods(String internalName) {
        String[] methods = {"run(Ljunit/framework/TestCase;)", "startTest(", "addError(", "addFailure(", "endTest("};
        return internalName.equals("junit/framework/TestResult") ? methods : null;
    }

    @Override
    boolean entered(String method, final Object result, final Object test, Object error)
            throws IOException, ReflectiveOperationException {
        switch (method) {
            case "run":
                return Focus.isSet() && Focus.excludes(identify(test), new Focus.Repeat() {
                    @Override
                    public void run() throws ReflectiveOperationException {
                        Reflect.call(result, "run", fresh(test));
                    }
                });
            case "startTest":
                Tests.begin(test, identify(test));
                return false;
            case "endTest":
                Tests.end(test);
                return false;
            default:
                Tests.fail(test, identify(test), (Throwable) error);
                return false;
        }
    }

    /** A new instance, so that its fields start afresh, as JUnit's own suites make it. */
    private static Object fresh(Object test) throws ReflectiveOperationException {
        Object name = Reflect.call(test, "getName");
        try {
            return test.getClass().getConstructor(String.class).newInstance(name);
        } catch (NoSuchMethodException hasNoName) {
            Object copy = test.getClass().getConstructor().newInstance();
            Reflect.call(copy, "setName", name);
            return copy;
        }
    }

    private static TestId identify(Object test) throws ReflectiveOperationException {
        for (Class<?> type = test.getClass(); type != null; type = type.getSuperclass()) {
            switch (type.getName()) {
                case "junit.framework.TestCase":
                    return new TestId(test.getClass().getName(), String.valueOf(Reflect.call(test, "getName")));
                case "junit.framework.JUnit4TestCaseFacade":
                    return JUnit4.identify(Reflect.call(test, "getDescription"));
                default:
                    break;
            }
        }
        // A decorator prints as the suite that it wraps, which is named after its class.
        return new TestId(test.toString(), TestId.THE_HOOKS);
    }
}
