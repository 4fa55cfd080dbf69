package harness;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** What edited classes call. No fault of the agent's gets past these methods: the event is left unreported instead. */
public final class Hooks {
    private static final String OPTIONS = "JAVA_TOOL_OPTIONS";

    private Hooks() {}

    /** See {@link Framework#entered}. */
    public static boolean entered(String method, int framework, Object receiver, Object first, Object second) {
        try {
            return Framework.ALL[framework].entered(method, receiver, first, second);
        } catch (Exception | LinkageError fault) {
            Agent.log(fault);
            return false;
        }
    }

    /** The thread is at a place where the tracer may hold it. */
    public static void point(String point) {
        try {
            Study.pass(point);
        } catch (Exception | LinkageError fault) {
            Agent.log(fault);
        }
    }

    /** A thread begins to run. */
    public static void born() {
        try {
            Study.nameThread();
        } catch (Exception | LinkageError fault) {
            Agent.log(fault);
        }
    }

    /** See {@link Activities}. */
    public static void step(String site) {
        try {
            Activities.step(site);
        } catch (Exception | LinkageError fault) {
            Agent.log(fault);
        }
    }

    /** The thread leaves a method of the project. */
    public static void leave() {
        step(null);
    }

    /** See {@link Activities#limit}. */
    public static void limit(long amount) {
        Activities.limit(amount);
    }

    /** The unit of the last limit. */
    public static void unit(TimeUnit unit) {
        Activities.unit(unit);
    }

    /** Takes the hooks out of the environment of what a test starts, which is then neither slowed nor reported. */
    public static void starting(ProcessBuilder builder) {
        try {
            if (Tests.anyBegan()) {
                Map<String, String> environment = builder.environment();
                String theirs = environment.getOrDefault(OPTIONS, "").replace(Settings.one("option"), "").trim();
                environment.put(OPTIONS, theirs);
                environment.remove(OPTIONS, "");
                environment.remove(Agent.FOLDER);
            }
        } catch (RuntimeException fault) {
            Agent.log(fault);
        }
    }

    /** The arguments with which Gradle runs its tests afresh, and in processes of this command's own. */
    public static String[] gradle(String[] arguments) {
        List<String> all = new ArrayList<>(Arrays.asList(arguments));
        all.removeAll(Arrays.asList("--daemon", "--no-daemon"));
        all.addAll(0, Arrays.asList("--no-daemon", "--init-script", Settings.file("rerun.gradle").getPath()));
        return all.toArray(new String[0]);
    }
}
