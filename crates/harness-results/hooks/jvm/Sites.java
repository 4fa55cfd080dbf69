package harness;

import java.io.IOException;
import java.lang.reflect.Modifier;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** Makes one method of the project report its points, and its activities if the study asks for them. */
final class Sites {
    private static final String TAKES_STRING = "(Ljava/lang/String;)V";
    private static final int BRIDGE = 0x40;

    private final Code code;
    private final String file;
    private final boolean activities = Settings.has("activities");
    private int line;

    Sites(Code code, String file) {
        this.code = code;
        this.file = file;
    }

    void add() throws IOException {
        Map<Integer, Integer> lines = code.lines();
        // The compiler's own methods are given the line of their class.
        if (lines.isEmpty() || (code.access & BRIDGE) != 0 || code.name.startsWith("access$")) {
            return;
        }
        Set<Integer> assertions = assertions(lines);
        for (int pc = 0; pc < code.length(); pc = code.next(pc)) {
            if (lines.containsKey(pc)) {
                boolean isFirst = line == 0;
                line = lines.get(pc);
                if (isFirst && (mayBeginTask() || Modifier.isSynchronized(code.access))) {
                    step(code.prologue(), "work");
                    point(code.prologue(), "line");
                }
                step(code.before(pc), "work");
                if (assertions.remove(line)) {
                    point(code.before(pc), "line");
                }
            }
            if (line != 0) {
                instruction(pc);
            }
        }
    }

    private Set<Integer> assertions(Map<Integer, Integer> lines) throws IOException {
        Set<Integer> found = new HashSet<>();
        for (int pc = 0, current = 0; pc < code.length(); pc = code.next(pc)) {
            current = lines.getOrDefault(pc, current);
            if (Op.isCall(code.op(pc)) && Calls.asserts(code.member(pc))) {
                found.add(current);
            }
        }
        return found;
    }

    private boolean mayBeginTask() {
        boolean isTask = (code.name.equals("run") || code.name.equals("call")) && code.descriptor.startsWith("()");
        return isTask || code.name.contains("lambda$") || code.name.startsWith("$anonfun$");
    }

    private void instruction(int pc) throws IOException {
        int op = code.op(pc);
        if (Op.isCall(op)) {
            call(pc, code.member(pc));
        } else if (op == Op.MONITORENTER) {
            point(code.before(pc), "line");
            step(code.before(pc), "lock");
        } else if (op == Op.MONITOREXIT || op >= Op.GETSTATIC && op <= Op.PUTFIELD && isVolatile(code.member(pc))) {
            point(code.after(pc), "line");
        } else if (activities && (op >= Op.IRETURN && op <= Op.RETURN || op == Op.ATHROW)) {
            code.call(code.before(pc), "leave", "()V");
        }
    }

    private boolean isVolatile(ClassFile.Member field) {
        return field.owner.equals(code.file.name) && code.file.volatileFields.contains(field.name);
    }

    private void call(int pc, ClassFile.Member call) throws IOException {
        if (Calls.takesLock(call)) {
            point(code.before(pc), "line");
        }
        if (activities) {
            String kind = Calls.kind(call);
            step(code.before(pc), kind);
            if (kind.equals("sleep") || kind.equals("wait")) {
                limit(code.before(pc), call);
            }
            step(code.after(pc), "work");
        }
        if (Calls.readsClock(call)) {
            point(code.after(pc), "clock");
        } else if (Calls.handsOver(call)) {
            point(code.after(pc), "line");
        }
    }

    /** Copies the time limit from the call's arguments, which are on top of the stack. */
    private void limit(Bytes out, ClassFile.Member call) throws IOException {
        boolean unitIsLast = call.descriptor.contains(Calls.WITH_UNIT);
        if (unitIsLast || call.owner.equals("java/util/concurrent/TimeUnit")) {
            // A long cannot be swapped with the unit beside it, but a copy can be put beneath the other.
            if (unitIsLast) {
                out.u1(Op.DUP_X2, Op.POP);
            }
            code.call(out.u1(Op.DUP2_X1), "limit", "(J)V");
            code.call(out.u1(Op.DUP), "unit", "(Ljava/util/concurrent/TimeUnit;)V");
            if (!unitIsLast) {
                out.u1(Op.DUP_X2, Op.POP);
            }
        } else if (call.descriptor.equals("(J)V") && !call.name.contains("Nanos")) {
            code.call(out.u1(Op.DUP2), "limit", "(J)V");
        }
    }

    private void point(Bytes out, String kind) throws IOException {
        String place = file + ":" + line;
        if (Study.wants(place)) {
            code.call(out.u1(Op.LDC_W).u2(code.file.addString(Json.pair(kind, place))), "point", TAKES_STRING);
        }
    }

    private void step(Bytes out, String kind) throws IOException {
        if (activities) {
            String site = Activities.site(kind, file, line, code.file.name, code.name);
            code.call(out.u1(Op.LDC_W).u2(code.file.addString(site)), "step", TAKES_STRING);
        }
    }
}
