package harness;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * A class file whose methods can gain instructions (JVM specification, chapter 4).
 *
 * <p>The agent is compiled on the user's machine, where no bytecode library is at hand in every version of the JDK.
 */
final class ClassFile {
    private static final int UTF8 = 1;
    private static final int LONG = 5;
    private static final int DOUBLE = 6;
    private static final int CLASS = 7;
    private static final int STRING = 8;
    private static final int METHOD = 10;
    private static final int NAME_AND_TYPE = 12;
    /** The size of a constant after its tag, by tag. Zero for tags that do not exist, and for text. */
    private static final int[] SIZES = {0, 0, 0, 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2};
    private static final int VOLATILE = 0x40;

    /** A field or method that an instruction refers to. */
    static final class Member {
        final String owner;
        final String name;
        final String descriptor;

        Member(String owner, String name, String descriptor) {
            this.owner = owner;
            this.name = name;
            this.descriptor = descriptor;
        }
    }

    final ByteBuffer bytes;
    final String name;
    /** The methods that have code. */
    final List<Code> methods = new ArrayList<>();
    final Set<String> volatileFields = new HashSet<>();
    /** Null if the class was compiled without it. */
    String sourceFile;

    private final int[] constants;
    private final String[] texts;
    private final int poolEnd;
    private final Bytes added = new Bytes();
    private final Map<String, Integer> addedIndex = new HashMap<>();

    ClassFile(byte[] file) throws IOException {
        bytes = ByteBuffer.wrap(file);
        constants = new int[u2(8)];
        texts = new String[constants.length];
        int at = 10;
        for (int index = 1; index < constants.length; index++) {
            int tag = u1(at++);
            constants[index] = at;
            if (tag != UTF8 && SIZES[tag] == 0) {
                throw new IOException("unknown constant " + tag);
            }
            at += tag == UTF8 ? 2 + u2(at) : SIZES[tag];
            index += tag == LONG || tag == DOUBLE ? 1 : 0;
        }
        poolEnd = at;
        name = text(u2(constants[u2(at + 2)]));
        int fields = at + 8 + 2 * u2(at + 6);
        at = readMembers(readMembers(fields));
        for (int attribute : attributes(at)) {
            if (text(u2(attribute)).equals("SourceFile")) {
                sourceFile = text(u2(attribute + 6));
            }
        }
    }

    /** Reads a table of fields or methods, and returns where it ends. */
    private int readMembers(int table) throws IOException {
        int at = table + 2;
        for (int left = u2(table); left > 0; left--) {
            int member = at;
            String memberName = text(u2(member + 2));
            String descriptor = text(u2(member + 4));
            if (!descriptor.startsWith("(") && (u2(member) & VOLATILE) != 0) {
                volatileFields.add(memberName);
            }
            at += 8;
            for (int attribute : attributes(member + 6)) {
                if (text(u2(attribute)).equals("Code")) {
                    methods.add(new Code(this, u2(member), memberName, descriptor, attribute));
                }
                at = end(attribute);
            }
        }
        return at;
    }

    /** Where each attribute of a table begins. */
    int[] attributes(int table) {
        int[] starts = new int[u2(table)];
        for (int index = 0; index < starts.length; index++) {
            starts[index] = index == 0 ? table + 2 : end(starts[index - 1]);
        }
        return starts;
    }

    int end(int attribute) {
        return attribute + 6 + bytes.getInt(attribute + 2);
    }

    int u1(int at) {
        return bytes.get(at) & 0xff;
    }

    int u2(int at) {
        return bytes.getChar(at);
    }

    String text(int index) throws IOException {
        if (texts[index] == null) {
            int at = constants[index];
            texts[index] = new DataInputStream(new ByteArrayInputStream(bytes.array(), at, 2 + u2(at))).readUTF();
        }
        return texts[index];
    }

    Member member(int index) throws IOException {
        int owner = constants[u2(constants[index])];
        int nameAndType = constants[u2(constants[index] + 2)];
        return new Member(text(u2(owner)), text(u2(nameAndType)), text(u2(nameAndType + 2)));
    }

    int addText(String text) throws IOException {
        return add("text " + text, new Bytes().u1(UTF8).text(text));
    }

    int addString(String text) throws IOException {
        return add("string " + text, new Bytes().u1(STRING).u2(addText(text)));
    }

    /** A reference to a static method of {@link Hooks}. */
    int addHook(String method, String descriptor) throws IOException {
        int owner = add("hooks", new Bytes().u1(CLASS).u2(addText("harness/Hooks")));
        Bytes nameAndType = new Bytes().u1(NAME_AND_TYPE).u2(addText(method)).u2(addText(descriptor));
        int signature = add("signature " + method + descriptor, nameAndType);
        return add("hook " + signature, new Bytes().u1(METHOD).u2(owner).u2(signature));
    }

    private int add(String key, Bytes constant) {
        if (!addedIndex.containsKey(key)) {
            addedIndex.put(key, constants.length + addedIndex.size());
            added.all(constant);
        }
        return addedIndex.get(key);
    }

    /** The class with its new instructions, or null if it has none. */
    byte[] write() throws IOException {
        if (addedIndex.isEmpty()) {
            return null;
        }
        Bytes body = new Bytes();
        int copied = poolEnd;
        for (Code method : methods) {
            Bytes edited = method.write();
            if (edited != null) {
                body.range(bytes, copied, method.attribute).all(edited);
                copied = end(method.attribute);
            }
        }
        body.range(bytes, copied, bytes.limit());
        Bytes head = new Bytes().range(bytes, 0, 8).u2(constants.length + addedIndex.size());
        return head.range(bytes, 10, poolEnd).all(added).all(body).toByteArray();
    }
}
