package harness;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * One method's instructions, and those to be put among them. What is put in must leave the stack as it found it.
 *
 * <p>A "pc" is an offset in the original code.
 */
final class Code {
    /** The most that inserted instructions push. */
    private static final int EXTRA_STACK = 5;

    final ClassFile file;
    final int access;
    final String name;
    final String descriptor;
    /** Where the Code attribute begins in the class file. */
    final int attribute;

    private final int start;
    private final int length;
    private final Bytes prologue = new Bytes();
    private final Map<Integer, Bytes> before = new HashMap<>();
    private final Map<Integer, Bytes> after = new HashMap<>();
    /** Where the prologue goes on if it does not return early. Zero if it never returns. */
    private int resumes;

    /** By pc, the new offsets of: the end of the previous instruction, the target of jumps, the instruction itself. */
    private int[] previousEnd;
    private int[] target;
    private int[] moved;

    Code(ClassFile file, int access, String name, String descriptor, int attribute) {
        this.file = file;
        this.access = access;
        this.name = name;
        this.descriptor = descriptor;
        this.attribute = attribute;
        start = attribute + 14;
        length = file.bytes.getInt(attribute + 10);
    }

    int length() {
        return length;
    }

    int op(int pc) {
        return file.u1(start + pc);
    }

    ClassFile.Member member(int pc) throws IOException {
        return file.member(file.u2(start + pc + 1));
    }

    int next(int pc) {
        int operands = switchOperands(pc);
        switch (op(pc)) {
            case Op.TABLESWITCH:
                return operands + 12 + 4 * (s4(operands + 8) - s4(operands + 4) + 1);
            case Op.LOOKUPSWITCH:
                return operands + 8 + 8 * s4(operands + 4);
            case Op.WIDE:
                return pc + (op(pc + 1) == Op.IINC ? 6 : 4);
            default:
                return pc + Op.length(op(pc));
        }
    }

    /** The source line that begins at each pc, where one does. */
    Map<Integer, Integer> lines() throws IOException {
        Map<Integer, Integer> lines = new HashMap<>();
        for (int table : file.attributes(handlersEnd())) {
            if (file.text(file.u2(table)).equals("LineNumberTable")) {
                for (int at = table + 8; at < file.end(table); at += 4) {
                    lines.put(file.u2(at), file.u2(at + 2));
                }
            }
        }
        return lines;
    }

    /** Runs once as the method is entered. */
    Bytes prologue() {
        return prologue;
    }

    /** Ends the prologue: a void method returns at once if the prologue left true on the stack. */
    void returnIfTrue() {
        resumes = prologue.u1(Op.IFEQ).s2(4).u1(Op.RETURN).size();
        prologue.u1(Op.NOP);
    }

    /** Runs however the instruction is reached. */
    Bytes before(int pc) {
        before.putIfAbsent(pc, new Bytes());
        return before.get(pc);
    }

    /** Runs only when the instruction has completed. */
    Bytes after(int pc) {
        after.putIfAbsent(pc, new Bytes());
        return after.get(pc);
    }

    void call(Bytes code, String hook, String hookDescriptor) throws IOException {
        code.u1(Op.INVOKESTATIC).u2(file.addHook(hook, hookDescriptor));
    }

    /** The new Code attribute, or null if nothing was put in or the method has no room for it. */
    Bytes write() throws IOException {
        if (prologue.size() == 0 && before.isEmpty() && after.isEmpty()) {
            return null;
        }
        try {
            layOut();
            Bytes body = new Bytes().u2(file.u2(attribute + 6) + EXTRA_STACK).u2(file.u2(attribute + 8));
            body.u2(0).u2(target[length]).all(instructions()).all(handlers()).all(tables());
            return new Bytes().attribute(file.u2(attribute), body);
        } catch (ArithmeticException tooLarge) {
            return null;
        }
    }

    private void layOut() {
        previousEnd = new int[length + 1];
        target = new int[length + 1];
        moved = new int[length + 1];
        int at = padded(prologue);
        previousEnd[0] = at;
        for (int pc = 0; pc < length; pc = next(pc)) {
            target[pc] = at;
            moved[pc] = at + padded(before.get(pc));
            previousEnd[next(pc)] = moved[pc] + next(pc) - pc;
            at = previousEnd[next(pc)] + padded(after.get(pc));
        }
        target[length] = at;
    }

    /** Pads to a multiple of four bytes, which keeps the operands of a switch aligned, and returns the size. */
    private static int padded(Bytes code) {
        while (code != null && code.size() % 4 != 0) {
            code.u1(Op.NOP);
        }
        return code == null ? 0 : code.size();
    }

    private Bytes instructions() {
        Bytes none = new Bytes();
        Bytes out = new Bytes().all(prologue);
        for (int pc = 0; pc < length; pc = next(pc)) {
            out.all(before.getOrDefault(pc, none));
            int op = op(pc);
            if (Op.isShortJump(op)) {
                out.u1(op).s2(jump(pc, file.bytes.getShort(start + pc + 1)));
            } else if (op == Op.GOTO_W || op == Op.JSR_W) {
                out.u1(op).s4(jump(pc, s4(pc + 1)));
            } else if (op == Op.TABLESWITCH || op == Op.LOOKUPSWITCH) {
                int operands = switchOperands(pc);
                out.range(file.bytes, start + pc, start + operands);
                for (int word = 0; operands + 4 * word < next(pc); word++) {
                    boolean isJump = word == 0 || word >= 3 && (op == Op.TABLESWITCH || word % 2 == 1);
                    int value = s4(operands + 4 * word);
                    out.s4(isJump ? jump(pc, value) : value);
                }
            } else {
                out.range(file.bytes, start + pc, start + next(pc));
            }
            out.all(after.getOrDefault(pc, none));
        }
        return out;
    }

    private int jump(int pc, int distance) {
        return target[pc + distance] - moved[pc];
    }

    private Bytes handlers() {
        Bytes out = new Bytes().u2(file.u2(start + length));
        for (int at = start + length + 2; at < handlersEnd(); at += 8) {
            out.u2(target[file.u2(at)]).u2(previousEnd[file.u2(at + 2)]);
            out.u2(target[file.u2(at + 4)]).u2(file.u2(at + 6));
        }
        return out;
    }

    /** Other attributes are dropped, since they may hold offsets. The JVM does not read them. */
    private Bytes tables() throws IOException {
        List<Bytes> kept = new ArrayList<>();
        int frames = 0;
        for (int table : file.attributes(handlersEnd())) {
            String kind = file.text(file.u2(table));
            if (kind.equals("StackMapTable")) {
                frames = table + 6;
            } else if (kind.equals("LineNumberTable")) {
                kept.add(ranges(table, false));
            } else if (kind.equals("LocalVariableTable") || kind.equals("LocalVariableTypeTable")) {
                kept.add(ranges(table, true));
            }
        }
        if (frames != 0 || resumes != 0) {
            Bytes table = new StackMap(file, target, moved).write(frames, resumes);
            kept.add(new Bytes().attribute(file.addText("StackMapTable"), table));
        }
        Bytes out = new Bytes().u2(kept.size());
        for (Bytes table : kept) {
            out.all(table);
        }
        return out;
    }

    /** A table whose rows begin with a pc. The prologue belongs to the first line, and sees the arguments. */
    private Bytes ranges(int table, boolean haveLengths) {
        Bytes out = new Bytes().range(file.bytes, table, table + 8);
        for (int at = table + 8; at < file.end(table); at += haveLengths ? 10 : 4) {
            int pc = file.u2(at);
            int from = pc == 0 ? 0 : target[pc];
            out.u2(from);
            if (haveLengths) {
                out.u2(target[pc + file.u2(at + 2)] - from).range(file.bytes, at + 4, at + 10);
            } else {
                out.u2(file.u2(at + 2));
            }
        }
        return out;
    }

    private int handlersEnd() {
        return start + length + 2 + 8 * file.u2(start + length);
    }

    private static int switchOperands(int pc) {
        return (pc + 4) & ~3;
    }

    private int s4(int pc) {
        return file.bytes.getInt(start + pc);
    }
}
