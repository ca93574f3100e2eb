// What an import says about a file and its rows, in the page's language.

import { reasonInWords, t } from "./words.js";

/**
 * A pattern for a whole text, and its Chinese. A function is given the pattern's groups. Only the API's own words are
 * translated further, and never a group that holds text from the file.
 * @typedef {[RegExp, string | ((...groups: string[]) => string)]} Rule
 */

/** @type {Record<string, string>} */
const FIELDS = {
  id: "ID",
  name: "名称",
  other_names: "其他名称",
  category: "分类",
  crs: "坐标系",
  address: "地址",
  district: "区域",
  phone: "电话",
  website: "网站",
  opening_hours: "营业时间",
  average_price: "人均",
  rating: "评分",
  dishes: "菜品",
  keywords: "关键词",
  url: "原始网址",
  alias: "短码",
  title: "标题",
  tags: "标签",
  created_at: "创建时间",
  expires_at: "过期时间",
  validSince: "生效时间",
  max_clicks: "点击上限",
  clicks: "点击量",
};

/** The API names this many columns, and counts the rest. */
const NAMED_COLUMNS = 30;

/** @param {string} label Of a field under "More options". */
const option = (label) => `“更多选项”的“${label}”`;

const encodingCure = (example = "") => `在${option("文件编码")}中填写正确的编码${example && `，如 ${example}`}`;

/** @param {string} list */
const columns = (list) =>
  list.split(", ").length < NAMED_COLUMNS ? list : list.replace(/ and (\d+) more$/, "，另有 $1 列");

/** @type {Rule[]} What was found out or assumed about a file. */
const NOTES = [
  [
    /^It is read as ([\w-]+)(?:, which gives text such as "(.*)")?; the option encoding names another\.$/s,
    (name, text) => `文件按 ${name} 编码读取${text ? `，读出的文字如“${text}”` : ""}。如有乱码，请${encodingCure()}。`,
  ],
  [/^Districts: (.*)\.$/s, (list) => `区域：${list.replace(/ and (\d+) more$/, "，另有 $1 个")}。`],
  [/^Districts that are simplified to (\d+) points: (\d+)\.$/, "有 $2 个区域的边界已简化到 $1 个点。"],
  [/^Sheets that are read: (.*)\.$/s, "读取的工作表：$1。"],
  [/^Not used: (.*)\.$/s, (list) => `未使用的列：${columns(list)}。`],
  [
    /^Not used in some rows, .*? no plain text: (.*)\.$/s,
    (list) => `以下列在部分行中未使用（已有其他列提供同一信息，或其值不是普通文本）：${columns(list)}。`,
  ],
  [
    /^Points are taken as WGS-84\..*/,
    `坐标按 WGS-84 读取。来自高德或腾讯地图的坐标请在“坐标系”中选择 GCJ-02，来自百度地图的请选择 BD-09。`,
  ],
  [
    /^(\d+) rows are imported without their (\w+); the first (\d+) are listed\.$/,
    (count, field, listed) => `共有 ${count} 行的“${FIELDS[field] ?? field}”未导入，这里只列出前 ${listed} 行。`,
  ],
  [/^Shlink's export has no .*/, "Shlink 导出的文件不含过期时间和访问次数上限，因此这些链接不会带有这两项限制。"],
  [/^It has no rows\.$/, "文件中没有数据行。"],
  [
    /^If latitude and longitude are swapped throughout, .*/,
    `如果整份文件的经纬度都写反了，请在${option("列映射")}中对调这两列：lat=列名,lon=列名。`,
  ],
  [/^No row has coordinates, so none is found nearby\.$/, "所有行都没有坐标，按附近查找时不会显示这些地点。"],
  [
    /^Prices are taken as (\w+); the option currency names another\.$/,
    `价格按 $1 计。如需更改，请在${option("未注明币种的价格按此币种")}中选择。`,
  ],
];

/** @type {Rule[]} Why a whole file is refused. */
const REFUSALS = [
  [/^nothing was imported from the file: (.*)$/s, (cause) => `未导入任何内容：${inChinese(cause)}`],
  [/^the body was cut short$/, "文件没有上传完整，请重试"],
  [/^feature (\d+): (.*)$/s, (number, cause) => `第 ${number} 个要素：${inChinese(cause)}`],
  [/^it is not GeoJSON: (.*)$/s, "不是有效的 GeoJSON（$1）"],
  [/^it has no Polygon or MultiPolygon$/, "文件中没有多边形（Polygon 或 MultiPolygon）"],
  [/^it has no name; the option name chooses .*?: (.*)$/s, "没有名称，请在“名称所在的属性”中填写以下之一：$1"],
  [/^it has over (\d+) districts; .*/, "区域超过 $1 个，请只保留本市的区域"],
  [/^it is over (\d+) MiB; simplify or split it$/, "文件超过 $1 MiB，请先简化或拆分"],
  [/^its properties are over 1 MiB$/, "属性超过 1 MiB"],
  [/^it is empty$/, "文件是空的"],
  [/^it is damaged$/, "文件已损坏"],
  [/^it is cut short or damaged$/, "文件不完整或已损坏"],
  [/^it is compressed with gzip; unpack it first$/, "这是 gzip 压缩文件，请先解压"],
  [/^it is a zip file and no spreadsheet; unpack it first$/, "这是 zip 压缩包而不是电子表格，请先解压"],
  [/^it is XML or HTML; save it as CSV, xlsx or JSON$/, "这是 XML 或 HTML 文件，请另存为 CSV、xlsx 或 JSON"],
  [/^it is a spreadsheet or an archive; save it as CSV$/, "这是电子表格或压缩包，请另存为 CSV"],
  [/^unpacked, it is too large; save it as CSV$/, "解压后太大，请另存为 CSV"],
  [/^it cannot be read as a spreadsheet: (.*); has it a password\?$/s, "无法读取电子表格，可能设有密码（$1）"],
  [/^it cannot be read as a spreadsheet: (.*)$/s, (cause) => `无法读取电子表格：${inChinese(cause)}`],
  [/^its sheet (.*?) is damaged: (.*)$/s, "工作表“$1”已损坏（$2）"],
  [/^it has no sheet "(.*)" with rows; it has (.*)$/s, "没有名为“$1”且含有数据的工作表。现有的工作表：$2"],
  [
    /^it is neither text nor a spreadsheet; .*/,
    () => `文件既不是文本也不是电子表格。如果它是不带 BOM 的 UTF-16，请${encodingCure("utf-16le")}`,
  ],
  [
    /^(line \d+ is not valid [\w-]+)(?:, and (line \d+ is not valid [\w-]+))?; repair it, .*/,
    (first, second) =>
      `${inChinese(first)}${second ? `，${inChinese(second)}` : ""}。请修复文件，或${encodingCure("gb18030 或 utf-16le")}`,
  ],
  [/^line (\d+) is not valid ([\w-]+)$/, "第 $1 行不是有效的 $2 编码"],
  [/^line (\d+)(?:: it)? is longer than (\d+ MiB)$/, "第 $1 行超过了 $2"],
  [/^one of its items is larger than (\d+ MiB).*/, "有一项数据超过了 $1"],
  [/^a quote on line (\d+) is not closed, .*/, "第 $1 行的引号没有闭合，会导致后面的行丢失"],
  [/^it ends too early, at line (\d+); was it cut short\?$/, "文件在第 $1 行意外结束，可能不完整"],
  [/^it is not JSON: (.*) at line (\d+) column (\d+)$/, "不是有效的 JSON，请检查第 $2 行第 $3 列（$1）"],
  [/^invalid type: .*, expected a list of places at line (\d+) column (\d+)$/, "第 $1 行第 $2 列应为地点列表"],
  [/^Overpass says that it is not whole: (.*?)(?: at line \d+ column \d+)?$/s, "Overpass 提示结果不完整：$1"],
  [/^it has more than (\d+) (?:rows; split it|lines)$/, "文件超过 $1 行，请拆分后导入"],
  [
    /^it has no column "(.*)" to map; it has (.*)$/s,
    (name, list) => `文件中没有“列映射”指定的列“${name}”。现有的列：${columns(list)}`,
  ],
  [
    /^none of its columns is known as the name; map one, as in name=COLUMN\. It has (.*?)(?:\. (It is read as .* names another\.))?$/s,
    (list, note = "") =>
      `无法识别哪一列是名称，请在${option("列映射")}中指定，如 name=列名。现有的列：${columns(list)}。${inChinese(note)}`,
  ],
  [/^it has no header with a column of targets; .*/, "表头中没有原始网址列，请将该列命名为 url、longUrl 或 target"],
];

/** @type {Rule[]} Why a row is skipped, or imported without one of its values. */
const ROWS = [
  [/^it is not an object$/, "这一项不是 JSON 对象"],
  [/^it is not JSON: see column (\d+)$/, "不是有效的 JSON，请检查第 $1 列"],
  [/^it is a total or a remark$/, "这是合计或备注行"],
  [
    /^it has more cells than the header(?:'s (\d+))?; .*/,
    (width) => `单元格多于表头的${width ? ` ${width} 列` : "列数"}，含有分隔符的值需要加引号`,
  ],
  [/^its values are separated by '(.+)', unlike the header's$/, "这一行以“$1”分隔，与表头不一致"],
  [/^it has no name$/, "没有名称"],
  [/^it has no name but name:en .*/, `只有 name:en 等其他语言的名称，可勾选${option("没有名称时使用其他语言的名称")}`],
  [/^it has a latitude and no longitude$/, "有纬度，但没有经度"],
  [/^it has a longitude and no latitude$/, "有经度，但没有纬度"],
  [/^its latitude and longitude are of different systems$/, "经度和纬度属于不同的坐标系"],
  [/^its latitude and longitude look swapped: (.*)$/, (why) => `经纬度似乎写反了：${inChinese(why)}`],
  [/^the other way round it is among the others$/, "对调后才位于其他地点附近"],
  [/^its coordinates are not degrees: (.*)$/, (why) => `坐标不是经纬度：${inChinese(why)}`],
  [/^(\S+) is not a latitude, which runs from -90 to 90$/, "$1 不在纬度范围（-90 到 90）内"],
  [/^(\S+) is not a longitude, which runs from -180 to 180$/, "$1 不在经度范围（-180 到 180）内"],
  [/^its coordinates are not numbers$/, "坐标不是数字"],
  [/^its coordinates are not pairs of numbers$/, "坐标不是成对的数字"],
  [/^an earlier row has the same name, address and point$/, "名称、地址和坐标都与前面某一行相同"],
  [/^an earlier row has the same id: (.*)$/s, "ID 与前面某一行重复：$1"],
  [/^its place was closed: (.*)$/, "对应的地点已关闭：$1"],
  [
    /^it is another place: the id (.*?) belongs to “(.*)”, and this row is “(.*)”(?:, ([\d.]+) km away)?\. Import the .*/s,
    (id, stored, name, km) =>
      `这是另一个地点：ID ${id} 属于“${stored}”，而这一行是“${name}”${km ? `，相距 ${km} 公里` : ""}。` +
      "请填写“数据来源”，将文件作为新的来源导入；如果确实是同一地点，请先手动修改该地点",
  ],
  [/^an event may be at most (\d+ KiB), and this one is (\d+) bytes$/, "内容有 $2 字节，超过了 $1 的上限"],
  [/^text must not contain the character NUL$/, "文本不能含有空字符（NUL）"],
  [/^an earlier row has this alias, in some letter case$/, "短码与前面某一行重复（不区分大小写）"],
  [/^an earlier row has this target and title$/, "原始网址和标题都与前面某一行相同"],
  [/^another link has or had this alias, in some letter case$/, "其他链接正在使用或曾经使用此短码（不区分大小写）"],
  [/^it was imported before, and has been changed or deleted since$/, "此链接以前导入过，之后已被修改或删除"],
  [/^links to (\S+) are blocked$/, "不允许链接到 $1"],
  [/^your account is suspended$/, "你的账号已被禁言"],
  // These two begin with a column's name, which may be anything, so they come after all fixed beginnings.
  [/^(.*?): "(.*)" is not a number of degrees$/s, "$1：“$2”不是有效的度数"],
  [/^(.*?): "(.*)" is not two coordinates$/s, "$1：“$2”不是一对坐标"],
  [/^(\w+): (.*)$/s, fieldInChinese],
];

/** @type {Rule[]} The reasons for refusing a field that `reasonInWords` does not know, or words without their values. */
const REASONS = [
  [/^"(.*)" is not a number$/s, "“$1”不是数字"],
  [/^"(.*)" is not one amount$/s, "“$1”不是一个明确的金额"],
  [
    /^"(.*)" may be thousands or decimals; write it with two decimals or none$/s,
    "无法确定“$1”中的点是千位分隔符还是小数点，请写两位小数或不写小数",
  ],
  [/^it has no currency; .*/, `没有币种，请在${option("未注明币种的价格按此币种")}中选择`],
  [/^must be from (\d+) to (\d+), not (\S+)$/, "应在 $1 到 $2 之间，而不是 $3"],
  [/^must not contain the control character (\S+)$/, "含有不可见的控制字符 $1"],
  [/^must be wgs84, gcj02 or bd09$/, "应为 wgs84、gcj02 或 bd09"],
  [/^must start with https:\/\/ or http:\/\/$/, "应以 https:// 或 http:// 开头"],
  [/^is not an address: (.*)$/, "不是有效的网址（$1）"],
  [/^may have letters, digits, - and _, but not '(.+)'$/s, "只能包含文字、数字、- 和 _，不能包含“$1”"],
  [/^must be a whole number$/, "应为整数"],
  [/^must be a time such as (.*)$/, "应为时间，如 $1"],
  [/^could have its day or its month first; write it like (.*)$/, "无法确定是日在前还是月在前，请写成 $1 的形式"],
  [/^must have a year of four digits, as in (.*)$/, "年份应为四位数，如 $1"],
  [/^"(.*)" has lost digits in a spreadsheet; .*/s, "“$1”已被电子表格转成科学计数法并丢失了数字，请将该列设为文本格式"],
  [/^is still to come, .*/, "还没有到，而本站的链接会立即生效，请到时再导入"],
  [/^is used up already$/, "次数已用完"],
];

const CAUSES = [...NOTES, ...REFUSALS, ...ROWS];

/**
 * Applies the first rule that matches, if there is one.
 * @param {Rule[]} rules
 * @param {string} text
 */
function apply(rules, text) {
  for (const [pattern, words] of rules) {
    const match = pattern.exec(text);
    if (match) return typeof words === "string" ? text.replace(pattern, words) : words(...match.slice(1));
  }
  return undefined;
}

/**
 * Words a field and its reason. Both stay in English if either is unknown, which says more than a general phrase.
 * @param {string} field
 * @param {string} reason
 */
function fieldInChinese(field, reason) {
  // The patterns of `reasonInWords` may match anywhere, so it is not given a reason that quotes a value.
  const words = apply(REASONS, reason) ?? (reason.includes('"') ? reason : reasonInWords(reason));
  const isKnown = Object.hasOwn(FIELDS, field) && words !== reason && words !== reasonInWords("unknown");
  return isKnown ? `${FIELDS[field]}：${words}` : `${field}: ${reason}`;
}

/**
 * @param {string} text
 * @returns {string}
 */
const inChinese = (text) => apply(CAUSES, text) ?? text;

/** @param {string} cause As the API words it, in English. */
export const causeInWords = (cause) => t(cause, inChinese(cause));
