package harness;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** What this attempt asks for. jvm.rs writes it as keys and values, each ended by a NUL; a key may repeat. */
final class Settings {
    private static final Map<String, Set<String>> VALUES = new HashMap<>();
    private static File folder;

    private Settings() {}

    static void load(File hooks) throws IOException {
        folder = hooks;
        byte[] bytes = Files.readAllBytes(file("jvm-settings").toPath());
        String[] words = new String(bytes, StandardCharsets.UTF_8).split("\0", -1);
        for (int at = 0; at + 1 < words.length; at += 2) {
            VALUES.putIfAbsent(words[at], new HashSet<String>());
            VALUES.get(words[at]).add(words[at + 1]);
        }
    }

    /** A file in the attempt's folder. */
    static File file(String name) {
        return new File(folder, name);
    }

    static boolean has(String key) {
        return VALUES.containsKey(key);
    }

    static Set<String> all(String key) {
        return VALUES.getOrDefault(key, Collections.<String>emptySet());
    }

    static String one(String key) {
        return all(key).iterator().next();
    }
}
