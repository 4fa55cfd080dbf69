package harness;

import java.io.File;

/** A test's file and name, as in {@code src/test/java/shop/CartTest.java} and {@code CartTest > empty > total}. */
final class TestId {
    /** Stands in for a test's name where a class fails outside its tests. */
    static final String THE_HOOKS = "(setup or teardown)";

    /** Null, and the file empty, where the class's source is not in the project. */
    final File source;
    final String file;
    final String name;

    /** A class whose source is not in the project keeps its package in the name. */
    TestId(String className, String method) {
        source = Sources.of(className);
        file = source == null ? "" : Sources.relative(Settings.one("folder"), source);
        String type = source == null ? className : className.substring(className.lastIndexOf('.') + 1);
        name = type.isEmpty() ? method : type.replace("$", " > ") + " > " + method;
    }

    /** As in a mark, and in the settings. */
    String array() {
        return Json.pair(file, name);
    }

    Json object() {
        return new Json().with("file", file).with("name", name);
    }
}
