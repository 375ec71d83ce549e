// The least that any reader of an exported List must do: read the file, and parse each item once.
import { createReadStream } from "node:fs";
import { load } from "js-yaml";

const [path] = process.argv.slice(2);
const isYaml = path.endsWith(".yaml");
// The YAML library is two to three times faster on a few large texts than on many small ones, so it is given those.
const YAML_BATCH = 1 << 24;
const JSON_END = "\n        }";

let rest = "";
let items = 0;
for await (const chunk of createReadStream(path, { highWaterMark: isYaml ? YAML_BATCH : 1 << 20 })) {
  const text = rest + chunk.toString("latin1");
  let done = 0;
  if (isYaml) {
    done = text.lastIndexOf("\n- ");
    items += load(text.slice(text.indexOf("\n- "), done))?.length ?? 0;
  } else {
    for (let end = text.indexOf(JSON_END); end >= 0; end = text.indexOf(JSON_END, done)) {
      const start = text.indexOf("{", text.indexOf("\n", done + 1));
      done = end + JSON_END.length;
      JSON.parse(text.slice(start, done));
      items++;
    }
  }
  rest = text.slice(done);
}
if (items === 0) throw new Error(`No items in ${path}`);
