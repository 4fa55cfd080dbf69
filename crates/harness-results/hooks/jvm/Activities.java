package harness;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;

/**
 * Reports what each thread spends its time on.
 *
 * <p>The project's code takes a "step" at each line and around each call. The time until the thread's next step belongs
 * to that line. It is an activity if it is long, or if the call sleeps, waits, starts a thread or reads a clock. The
 * lines are written when the test ends, so that the test makes no more system calls than in the search.
 */
final class Activities {
    private static final long LONG_ENOUGH_NS = 500_000;
    /** How often a thread reports a short activity at one site. */
    private static final int FIRST_PASSES = 20;

    private static final Map<String, Site> SITES = new ConcurrentHashMap<>();
    private static final Queue<String> LINES = new ConcurrentLinkedQueue<>();
    private static final Queue<Lane> LANES = new ConcurrentLinkedQueue<>();
    private static final ThreadLocal<Lane> LANE = new ThreadLocal<>();
    /** The frames at which a thread was made, with which its own stacks go on. */
    private static final ThreadLocal<List<Frame>> ORIGIN = new InheritableThreadLocal<List<Frame>>() {
        @Override
        protected List<Frame> initialValue() {
            return Collections.emptyList();
        }

        @Override
        protected List<Frame> childValue(List<Frame> parent) {
            StackTraceElement[] trace = new Throwable().getStackTrace();
            for (int index = 0; index < trace.length && Sources.of(trace[index].getClassName()) == null; index++) {
                // A pool's thread goes on to serve other lines than the one that caused it to be made.
                if (trace[index].getClassName().startsWith("java.util.concurrent.")) {
                    return initialValue();
                }
            }
            return frames(trace);
        }
    };

    private static final class Frame {
        final String file;
        final int line;
        final String function;

        Frame(String file, int line, String function) {
            this.file = file;
            this.line = line;
            this.function = function;
        }

        @Override
        public String toString() {
            return new Json().with("file", file).with("line", line).with("function", function).toString();
        }
    }

    /** Where a step is taken, and what follows it: an ActivityKind, or "lock" for a wait that is usually short. */
    private static final class Site {
        final String kind;
        final Frame frame;

        Site(String kind, Frame frame) {
            this.kind = kind;
            this.frame = frame;
        }
    }

    /** One thread in one period of study. Only the flush at the period's end contends for its lock. */
    private static final class Lane {
        final Study.Period period;
        final Thread thread = Thread.currentThread();
        final List<Frame> origin = ORIGIN.get();
        final Map<Site, Integer> passes = new HashMap<>();
        /** As in {@code 123/task/125}. */
        final Path task = Files.readSymbolicLink(Paths.get("/proc/thread-self"));
        /** Null outside the project's code. */
        Site site;
        long since;
        Double limitMs;

        Lane(Study.Period period) throws IOException {
            this.period = period;
        }

        synchronized void step(Site next) {
            long now = System.nanoTime();
            if (site != null) {
                // A call that leads into the project's own code only looked like the JDK's sleep or start.
                boolean isOwn = next != null && !next.frame.function.equals(site.frame.function);
                String kind = isOwn ? "work" : site.kind;
                if (now - since >= LONG_ENOUGH_NS || isNotable(kind)) {
                    limitMs = isOwn ? null : limitMs;
                    report(kind, new Throwable().getStackTrace(), now / 1e6);
                }
            }
            site = next;
            // Reporting takes time, which is not the next line's.
            since = System.nanoTime();
            limitMs = null;
        }

        private boolean isNotable(String kind) {
            if (kind.equals("work") || kind.equals("lock")) {
                return false;
            }
            int count = passes.getOrDefault(site, 0);
            passes.put(site, Math.min(count + 1, FIRST_PASSES));
            return count < FIRST_PASSES;
        }

        synchronized void close() {
            if (site != null && thread.isAlive()) {
                report(site.kind, thread.getStackTrace(), null);
            }
            site = null;
        }

        private void report(String kind, StackTraceElement[] trace, Double endMs) {
            Frame top = site.frame;
            // The thread has moved on since, within the method or into one that it calls.
            List<Frame> callers = frames(trace);
            int same = 0;
            while (same < callers.size() && !callers.get(same).function.equals(top.function)) {
                same++;
            }
            List<Frame> stack = new ArrayList<>(Collections.singleton(top));
            stack.addAll(callers.subList(same < callers.size() ? same + 1 : 0, callers.size()));
            stack.addAll(origin);
            Json line = new Json().with("test", period.test == null ? null : period.test.object());
            line.withJson("pid", task.getName(0).toString()).withJson("tid", task.getFileName().toString());
            line.with("lane", thread == period.own ? "test" : thread.getName());
            line.with("kind", kind.equals("lock") ? "wait" : kind);
            line.with("start_ms", since / 1e6).with("end_ms", endMs).with("limit_ms", limitMs);
            LINES.add(line.with("stack", stack).toString());
        }
    }

    private Activities() {}

    static void start() {
        Runtime.getRuntime().addShutdownHook(new Thread("harness") {
            @Override
            public void run() {
                try {
                    flush();
                } catch (IOException gone) {
                    // The attempt is over, and its folder with it.
                }
            }
        });
        ORIGIN.get();
    }

    /** Returns the name by which the edited code passes the site to {@link #step}. */
    static String site(String kind, String file, int line, String className, String method) {
        String name = kind + " " + line + " " + className + "." + method;
        SITES.putIfAbsent(name, new Site(kind, new Frame(file, line, function(className, method))));
        return name;
    }

    /** {@code site} is null as the thread leaves a method. */
    static void step(String site) throws IOException {
        Study.Period period = Study.period();
        if (period == null) {
            return;
        }
        Lane lane = LANE.get();
        if (lane == null || lane.period != period) {
            lane = new Lane(period);
            LANE.set(lane);
            LANES.add(lane);
        }
        lane.step(site == null ? null : SITES.get(site));
    }

    /** The time limit of the call that the last step announced, in milliseconds unless a unit follows. */
    static void limit(long amount) {
        Lane lane = LANE.get();
        if (lane != null) {
            lane.limitMs = (double) amount;
        }
    }

    static void unit(TimeUnit unit) {
        Lane lane = LANE.get();
        if (lane != null && lane.limitMs != null && unit != null) {
            lane.limitMs = lane.limitMs * unit.toNanos(1) / 1e6;
        }
    }

    static synchronized void flush() throws IOException {
        for (Lane lane = LANES.poll(); lane != null; lane = LANES.poll()) {
            lane.close();
        }
        StringBuilder text = new StringBuilder();
        for (String line = LINES.poll(); line != null; line = LINES.poll()) {
            text.append(line).append('\n');
        }
        if (text.length() > 0) {
            try (FileOutputStream file = new FileOutputStream(Settings.file("activities"), true)) {
                file.write(text.toString().getBytes(StandardCharsets.UTF_8));
            }
        }
    }

    /** As in {@code Cart$Line.total}, from a class's name with dots or slashes. */
    private static String function(String className, String method) {
        return className.substring(Math.max(className.lastIndexOf('.'), className.lastIndexOf('/')) + 1) + "." + method;
    }

    private static List<Frame> frames(StackTraceElement[] trace) {
        List<Frame> frames = new ArrayList<>();
        for (StackTraceElement call : trace) {
            File source = Sources.of(call.getClassName());
            if (source != null && call.getLineNumber() > 0 && !call.getMethodName().startsWith("access$")) {
                String function = function(call.getClassName(), call.getMethodName());
                frames.add(new Frame(Study.name(source), call.getLineNumber(), function));
            }
        }
        return frames;
    }
}
