package harness;

/** Moves the frames of a StackMapTable along with their instructions (JVM specification, 4.7.4). */
final class StackMap {
    private static final int ONE_ITEM = 64;
    private static final int RESERVED = 128;
    private static final int ONE_ITEM_EXTENDED = 247;
    private static final int SAME_EXTENDED = 251;
    private static final int FULL = 255;
    private static final int OBJECT = 7;
    private static final int UNINITIALIZED = 8;

    private final ClassFile file;
    private final int[] target;
    private final int[] moved;
    private final Bytes out = new Bytes();
    private int at;

    StackMap(ClassFile file, int[] target, int[] moved) {
        this.file = file;
        this.target = target;
        this.moved = moved;
    }

    /** {@code table} is zero if the method had none. {@code resumes}, unless zero, gets the method's first frame. */
    Bytes write(int table, int resumes) {
        int count = table == 0 ? 0 : file.u2(table);
        int written = -1;
        out.u2(resumes == 0 ? count : count + 1);
        if (resumes != 0) {
            out.u1(SAME_EXTENDED).u2(resumes);
            written = resumes;
        }
        at = table + 2;
        for (int pc = -1; count > 0; count--) {
            int type = file.u1(at++);
            pc += 1 + (type < RESERVED ? type % ONE_ITEM : u2());
            if (type < RESERVED) {
                type = type < ONE_ITEM ? SAME_EXTENDED : ONE_ITEM_EXTENDED;
            }
            out.u1(type).u2(target[pc] - written - 1);
            written = target[pc];
            if (type == FULL) {
                countedItems();
                countedItems();
            } else {
                items(type == ONE_ITEM_EXTENDED ? 1 : type - SAME_EXTENDED);
            }
        }
        return out;
    }

    private void countedItems() {
        int count = u2();
        out.u2(count);
        items(count);
    }

    private void items(int count) {
        for (int left = count; left > 0; left--) {
            int tag = file.u1(at++);
            out.u1(tag);
            if (tag == OBJECT) {
                out.u2(u2());
            } else if (tag == UNINITIALIZED) {
                out.u2(moved[u2()]);
            }
        }
    }

    private int u2() {
        at += 2;
        return file.u2(at - 2);
    }
}
