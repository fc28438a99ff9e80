import { hasKey } from "./key.js";
import { urlOf } from "./requests.js";

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function curlCommand(fileName, route, query) {
  const key = hasKey() ? ' -H "X-API-Key: $PASSERBY_API_KEY"' : "";
  return `curl${key} --data-binary ${shellQuoted(`@${fileName}`)} ${shellQuoted(urlOf(route, query))}`;
}
