package harness;

import java.io.IOException;
import java.lang.reflect.Field;
import java.util.Collections;
import java.util.Optional;
import java.util.Set;
import java.util.WeakHashMap;

/** Every engine of the JUnit Platform but the vintage one, whose tests {@link JUnit4} reports. */
final class JUnit5 extends Framework {
    private final Set<Class<?>> opened = Collections.newSetFromMap(new WeakHashMap<Class<?>, Boolean>());

    @Override
    String[] methods(String internalName) {
        switch (internalName) {
            case "org/junit/platform/launcher/core/ExecutionListenerAdapter":
                return new String[] {"executionStarted(", "executionSkipped(", "executionFinished("};
            case "org/junit/platform/engine/support/hierarchical/NodeTestTask":
                return Focus.isSet() ? new String[] {"execute()"} : null;
            default:
                return null;
        }
    }

    @Override
    boolean entered(String method, Object receiver, Object descriptor, Object result)
            throws IOException, ReflectiveOperationException {
        if (method.equals("execute")) {
            return leaveOut(open(receiver));
        }
        if (String.valueOf(Reflect.call(open(descriptor), "getUniqueId")).contains("[engine:junit-vintage]")) {
            return false;
        }
        if (method.equals("executionSkipped")) {
            skip(descriptor);
        } else if (method.equals("executionFinished")) {
            finish(descriptor, result);
        } else if (isTest(descriptor)) {
            Tests.begin(descriptor, identify(descriptor));
        }
        return false;
    }

    private static void finish(Object descriptor, Object result) throws IOException, ReflectiveOperationException {
        String status = Reflect.call(result, "getStatus").toString();
        if (status.equals("FAILED")) {
            Throwable error = (Throwable) optional(result, "getThrowable");
            Tests.fail(descriptor, identify(descriptor), error == null ? new AssertionError("failed") : error);
        } else if (status.equals("ABORTED")) {
            skip(descriptor);
        }
        Tests.end(descriptor);
    }

    private static void skip(Object descriptor) throws IOException, ReflectiveOperationException {
        if (isTest(descriptor) || hasSource(descriptor, "MethodSource")) {
            Tests.skip(descriptor, identify(descriptor));
        }
        for (Object child : (Set<?>) Reflect.call(descriptor, "getChildren")) {
            skip(child);
        }
    }

    private boolean leaveOut(Object task) throws ReflectiveOperationException {
        Object descriptor = open(Reflect.field(task.getClass(), "testDescriptor").get(task));
        if (!isExcluded(task, descriptor)) {
            return false;
        }
        Object listener = Reflect.call(Reflect.field(task.getClass(), "taskContext").get(task), "getListener");
        Reflect.call(open(listener), "executionSkipped", descriptor, "not needed in this attempt of harness");
        return true;
    }

    private static boolean isExcluded(final Object task, Object descriptor) throws ReflectiveOperationException {
        if (!isTest(descriptor)) {
            return hasOnlyExcludedFiles(descriptor)
                    || hasSource(descriptor, "MethodSource") && Focus.excludesAllFrom(identify(descriptor));
        }
        // A task forgets its parent's context as it runs.
        final Field field = Reflect.field(task.getClass(), "parentContext");
        final Object context = field.get(task);
        return Focus.excludes(identify(descriptor), new Focus.Repeat() {
            @Override
            public void run() throws ReflectiveOperationException {
                try {
                    Reflect.call(task, "execute");
                } finally {
                    field.set(task, context);
                }
            }
        });
    }

    /** The engine itself must always report. */
    private static boolean hasOnlyExcludedFiles(Object container) throws ReflectiveOperationException {
        for (Object child : (Set<?>) Reflect.call(container, "getChildren")) {
            if (!hasOnlyExcludedFiles(child)) {
                return false;
            }
        }
        return Focus.excludesFile(identify(container));
    }

    /** By method and index, since a display name may hold arguments that differ from run to run. */
    private static TestId identify(Object descriptor) throws ReflectiveOperationException {
        String name = TestId.THE_HOOKS;
        if (isTest(descriptor) || hasSource(descriptor, "MethodSource")) {
            name = ((String) Reflect.call(descriptor, "getLegacyReportingName")).replace("()", "");
        }
        String groups = "";
        for (Object node = descriptor; node != null; node = optional(node, "getParent")) {
            if (hasSource(node, "ClassSource")) {
                return new TestId((String) Reflect.call(optional(node, "getSource"), "getClassName"), name);
            }
            groups = node == descriptor ? "" : Reflect.call(node, "getDisplayName") + " > " + groups;
        }
        return new TestId("", groups + name);
    }

    private static boolean isTest(Object descriptor) throws ReflectiveOperationException {
        return (Boolean) Reflect.call(descriptor, "isTest");
    }

    private static boolean hasSource(Object descriptor, String kind) throws ReflectiveOperationException {
        Object source = optional(descriptor, "getSource");
        return source != null && source.getClass().getSimpleName().equals(kind);
    }

    private static Object optional(Object receiver, String getter) throws ReflectiveOperationException {
        return ((Optional<?>) Reflect.call(receiver, getter)).orElse(null);
    }

    private synchronized Object open(Object object) throws ReflectiveOperationException {
        if (opened.add(object.getClass())) {
            Reflect.openModuleOf(object.getClass());
        }
        return object;
    }
}
