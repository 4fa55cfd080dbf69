package harness;

/** Writes one line of JSON. */
final class Json {
    private final StringBuilder text = new StringBuilder();

    /** The value is a string, a number, null or another object. */
    Json with(String key, Object value) {
        return withJson(key, value instanceof String ? quote((String) value) : String.valueOf(value));
    }

    Json withJson(String key, String json) {
        text.append(text.length() == 0 ? "" : ",").append(quote(key)).append(':').append(json);
        return this;
    }

    @Override
    public String toString() {
        return "{" + text + "}";
    }

    /** Escapes as serde_json does, so that equal arrays are equal text on both sides. */
    static String quote(String value) {
        StringBuilder out = new StringBuilder("\"");
        for (char letter : value.toCharArray()) {
            int escape = "\"\\\b\f\n\r\t".indexOf(letter);
            if (escape >= 0) {
                out.append('\\').append("\"\\bfnrt".charAt(escape));
            } else if (letter < ' ') {
                out.append(letter < 16 ? "\\u000" : "\\u00").append(Integer.toHexString(letter));
            } else {
                out.append(letter);
            }
        }
        return out.append('"').toString();
    }

    static String pair(String first, String second) {
        return "[" + quote(first) + "," + quote(second) + "]";
    }
}
